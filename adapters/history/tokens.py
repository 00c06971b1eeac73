"""A size for text that no provider has counted yet."""


def estimate_tokens(text: str) -> int:
    """Four ASCII characters a token, and half a token for each extra UTF-8 byte.

    That makes a Chinese character 1.25 tokens, where four characters a token would undercount it badly.
    """
    extra = 0 if text.isascii() else len(text.encode(errors="replace")) - len(text)
    return (len(text) + 2 * extra + 3) // 4
