"""Strategies for shell commands that edit a small tree. An inapplicable command is a no-op."""

from hypothesis import strategies as st

paths = st.lists(st.sampled_from("abc"), min_size=1, max_size=3).map("/".join)
_words = st.sampled_from(["one", "two", "three"])
# Symlinks are dangling, so that no edit follows one.
edits = st.one_of(
    st.builds("mkdir -p $(dirname {0}); echo {1} >{0}".format, paths, _words),
    st.builds("rm -rf {0}; mkdir -p $(dirname {0}); echo {1} >{0}".format, paths, _words),
    st.builds("echo {1} >>{0}".format, paths, _words),
    st.builds("rm -rf {0}".format, paths),
    st.builds("rm -rf {0}; mkdir -p {0}".format, paths),
    st.builds("mv -T {0} {1}".format, paths, paths),
    st.builds("mv -T {0} {1}".format, st.sampled_from("abc"), st.sampled_from("abcd")),
    st.builds("rm -rf {0}; ln -s /absent/{1} {0}".format, paths, _words),
    st.builds("touch -ch {0}".format, paths),
)
scripts = st.lists(edits, min_size=1, max_size=6).map(
    lambda lines: "".join(f"({line}) 2>/dev/null\n" for line in lines) + "true"
)
TREE = "mkdir -p a/a a/b c; echo 1 >a/a/a; echo 2 >a/a/b; echo 3 >a/c; echo 4 >b; echo 5 >c/a"


def diff_contents(before, after):
    """Map each path that differs to its content in `after`, or to None if it was deleted."""
    return {p: after.get(p) for p in before.keys() | after.keys() if before.get(p) != after.get(p)}
