from hypothesis import given
from hypothesis import strategies as st

from box.linux.idmap import create_idmap_namespace, format_id_map
from box.sandbox.ids import LAYER_ID, MAX_GROUPS


@given(st.sets(st.integers(0, 2_000_000_000), min_size=1, max_size=MAX_GROUPS + 1))
def test_the_kernel_accepts_any_gid_map_and_other_ids_map_to_themselves(groups):
    mapping = {gid: LAYER_ID + 1 + index for index, gid in enumerate(groups)}
    lines = [tuple(map(int, line.split())) for line in format_id_map(mapping).splitlines()]
    for gid in {max(group + offset, 0) for group in groups for offset in (-1, 0, 1)}:
        mapped_ids = [
            mapped_start + gid - start
            for start, mapped_start, count in lines
            if start <= gid < start + count
        ]
        assert mapped_ids == [mapping.get(gid, gid)]
    with create_idmap_namespace({0: LAYER_ID}, mapping):
        pass


def test_the_largest_gid_map_fits_the_kernels_limit():
    test_the_kernel_accepts_any_gid_map_and_other_ids_map_to_themselves.hypothesis.inner_test(
        {1_000_000_000 + index * 12_345_678 for index in range(MAX_GROUPS + 1)}
    )
