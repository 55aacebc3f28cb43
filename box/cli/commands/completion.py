"""The command that prints a shell completion script."""

lazy from argcomplete.shell_integration import shellcode

from box.cli.command import CommandContext, CommandRegistry, declare_argument

commands = CommandRegistry()


@commands.register_command("completion", declare_argument("shell", choices=["bash", "zsh", "fish"]))
def print_completion_script(context: CommandContext, shell: str) -> None:
    """Print the script that completes commands, ids and paths.

    For bash, put this in ~/.bashrc: eval "$(box completion bash)"
    """
    print(shellcode(["box"], shell=shell))
