"""A Responses endpoint whose model is scripted and whose programs really run. It shares no code with the provider."""
