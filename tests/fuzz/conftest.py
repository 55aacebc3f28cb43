from hypothesis import settings

# `just fuzz` selects this profile instead of the seeded one.
settings.register_profile(
    "fuzz", settings.get_profile("seeded"), derandomize=False, max_examples=4000, print_blob=True
)
