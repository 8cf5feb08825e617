"""The directories that steps hand to each other: conditions, features, embeddings, models and scores."""
