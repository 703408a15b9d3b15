"""One module for each library. Its `hook` is all that ARTA relies on there."""

from arta_llm._hooks import Library
from arta_llm._libraries import (
    claude_agent_sdk,
    google_genai,
    langchain,
    litellm,
    mcp,
    ollama,
    openai_agents,
    openai_and_anthropic,
    pydantic_ai,
)

LIBRARIES: list[Library] = [
    *openai_and_anthropic.LIBRARIES,
    *litellm.LIBRARIES,
    *google_genai.LIBRARIES,
    *ollama.LIBRARIES,
    *pydantic_ai.LIBRARIES,
    *langchain.LIBRARIES,
    *openai_agents.LIBRARIES,
    *mcp.LIBRARIES,
    *claude_agent_sdk.LIBRARIES,
]
