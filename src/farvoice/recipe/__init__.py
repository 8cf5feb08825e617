"""What stands behind run.sh: its options, and the process that runs its steps."""
