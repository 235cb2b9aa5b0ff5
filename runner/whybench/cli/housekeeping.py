"""`whybench status` and `whybench cache`."""

from typing import Annotated

from typer import Context, Typer

from whybench.cli import options
from whybench.cli.options import argument, passes_on, request_of, switch
from whybench.cli.output import emit, terminal

cache = Typer(help="List and remove installed engines and built models.", rich_markup_mode=None)


def status_command(results: options.ResultsOption = None, json: options.Json = False) -> None:
    """Show what is running on this host, how far it is, and the time left.

    It shows the rounds of every results folder, whatever --results says.

    Example: whybench status
    """
    from whybench.reports.terminal.housekeeping import status_text
    from whybench.store.running import running_jobs

    jobs = running_jobs()
    emit({"running": jobs} if json else status_text(jobs))


@cache.command("list")
@passes_on(options.LockOption)
def list_command(
    context: Context, results: options.ResultsOption = None, json: options.Json = False
) -> None:
    """List the installed engines and built models, with their size and last use.

    Example: whybench cache list
    """
    from whybench.reports.terminal.housekeeping import cache_text
    from whybench.system.installs.cache import cache_folder
    from whybench.workflows.cache import list_cache

    entries = list_cache(request_of(context).config.options.lock, terminal)
    folder = str(cache_folder(""))
    emit({"cache": folder, "entries": entries} if json else cache_text(entries, folder))


@cache.command("prune")
@passes_on(options.LockOption, Annotated[bool, switch("--yes", "Remove without asking.")])
def prune_command(
    context: Context,
    names: Annotated[
        list[str] | None,
        argument("NAME", "A name from `cache list`, or a part of one. Default: everything."),
    ] = None,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Remove engines and built models, after asking. What is pinned or in use is kept.

    Example: whybench cache prune llama.cpp-8646
    """
    from whybench.reports.terminal.housekeeping import pruned_text
    from whybench.workflows.cache import prune_cache

    lock = request_of(context, "names").config.options.lock
    removed, kept, freed = prune_cache(names or (), lock, terminal)
    shown = {"removed": removed, "kept": kept, "freed_bytes": freed}
    emit(shown if json else pruned_text(removed, kept, freed))
