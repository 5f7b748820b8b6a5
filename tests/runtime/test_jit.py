from dynsbm_cli.runtime.jit import _fingerprint


def test_compiled_code_expires_with_a_constant_that_it_imports(tmp_path):
    def fingerprint(bits, summary):
        (tmp_path / "network/shards.py").write_text(f"FLAG_BITS = {bits}\n")
        (tmp_path / "blocks/words.py").write_text(f"SUMMARY = {summary!r}\n")
        return _fingerprint.__wrapped__(tmp_path / "blocks")

    for folder in ("blocks", "network"):
        (tmp_path / folder).mkdir()
    kernel = "from dynsbm_cli.network.shards import FLAG_BITS\n@kernel\ndef count(): ...\n"
    (tmp_path / "blocks/counts.py").write_text(kernel)
    assert fingerprint(3, "a") == fingerprint(3, "b") != fingerprint(4, "b")
