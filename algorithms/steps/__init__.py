"""The work behind the algorithms, where clouds meet networks. Imported only when one runs."""
