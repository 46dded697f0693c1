"""From a modality's scores to evidence."""
