"""Google's Gemini models, through the Gemini API or through Vertex AI with an API key."""

from ._provider import Provider

__all__ = ["antigravity", "genai"]

genai = Provider(
    prefix="GOOGLE",
    aliases=["GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"],
    url="https://generativelanguage.googleapis.com",
    vertex=False,
).plugin("google-genai", "Gemini models, through the Gemini API.")

antigravity = Provider(
    prefix="GOOGLE_CLOUD",
    url="https://aiplatform.googleapis.com",
    vertex=True,
).plugin("google-antigravity", "Gemini models, through Vertex AI in express mode.")
