"""The guard joined to a conversation, and the steps that record a run."""
