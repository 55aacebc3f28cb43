import os
from functools import partial

import pytest

from box.linux.parallel import run_in_subprocesses


def test_an_os_error_is_reraised_with_its_filename_after_all_jobs_finish(scratch_directory):
    with pytest.raises(FileNotFoundError) as raised:
        run_in_subprocesses(
            [partial(os.rmdir, "/absent"), partial(os.mkdir, scratch_directory / "created")]
        )
    assert (raised.value.filename, (scratch_directory / "created").exists()) == ("/absent", True)
