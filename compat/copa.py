"""data.copa, whose parts are now in data/tasks.py and model/prompt.py."""

from data.tasks import COPA_CONTEXT
from model.prompt import COPA_TEMPLATES

CONTEXT = COPA_CONTEXT
TEMPLATES = COPA_TEMPLATES
