"""Statistics, tables and figures from prediction files. May import `data`, never `model` or torch."""
