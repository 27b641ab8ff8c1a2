import hashlib

from spangate_core.records.digest import digest


def test_the_spelling_is_pinned():
    spelled = '["é\\n",{"a":[1,0.3,1e-7,true,null],"b":1.0}]'
    assert (
        digest("é\n", {"b": 1.0, "a": [1, 0.3, 1e-7, True, None]})
        == hashlib.sha256(spelled.encode()).hexdigest()[:32]
        == "069c3970685129e5f5f079181b1ba05e"
    )


def test_values_do_not_run_together():
    assert digest("ab", "c") != digest("a", "bc")
