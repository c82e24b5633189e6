"""The audit; run.py calls its steps in order. May import every other package.

The files here find the data's shortcuts. asking/ gets a model's answers, judging/ weighs them, and report/ tells of it.
"""
