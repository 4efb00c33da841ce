"""Other tools' logs. Each format has a ``protocol.Reader``, listed in ``registry.READERS``."""
