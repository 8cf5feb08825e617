"""Kaldi's formats: data directories, archives, models, lexicons, trials and scores."""
