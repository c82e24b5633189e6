"""The audit. Start at run.py, which calls its steps in order. Only audit.py imports this package.

The files here find the data's shortcuts. asking/ gets a model's answers, judging/ weighs them, and report/ shows them.
"""
