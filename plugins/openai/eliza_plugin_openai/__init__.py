"""OpenAI and the providers that speak its protocols, and a factory for adding another."""

from ._plugin import compatible_provider
from ._providers import (
    cohere,
    deepseek,
    elizacloud,
    groq,
    mistral,
    openai,
    openrouter,
    perplexity,
    together,
    vercel_ai_gateway,
    xai,
    zai,
)

__all__ = [
    "cohere",
    "compatible_provider",
    "deepseek",
    "elizacloud",
    "groq",
    "mistral",
    "openai",
    "openrouter",
    "perplexity",
    "together",
    "vercel_ai_gateway",
    "xai",
    "zai",
]
