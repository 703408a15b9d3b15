from tests.llm.fixtures import *  # noqa: F403
