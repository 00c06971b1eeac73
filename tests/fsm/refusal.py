import pytest

from idlecompact.fsm import InvalidInput


def refusal(function, *args, **kwargs):
    """The message with which the call is refused."""
    with pytest.raises(InvalidInput) as caught:
        function(*args, **kwargs)
    return str(caught.value)
