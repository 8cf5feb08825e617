"""Data directories, tables, audio, models and trials, in Kaldi's formats."""
