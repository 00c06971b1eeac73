import os

# The hosts must not call home.
os.environ.update(
    PYDANTIC_AI_NO_VERSION_CHECK="1",
    PYDANTIC_AI_NO_BANNER="1",
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    DSH_TELEMETRY_DISABLED="1",
    OPENAI_AGENTS_DISABLE_TRACING="1",
)
