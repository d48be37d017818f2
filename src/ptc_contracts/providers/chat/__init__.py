"""Chat Completions, as OpenAI, vLLM, Ollama, llama.cpp, Gemini, OpenRouter and others serve it."""
