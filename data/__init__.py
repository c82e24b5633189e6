"""Files, tasks and perturbations. Imports neither `model` nor `analysis`."""
