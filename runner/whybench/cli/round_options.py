"""The flags that the commands on rounds share."""

from typing import Annotated

from typer import Argument

from whybench.cli.options import option, switch

RoundArgument = Annotated[
    str,
    Argument(metavar="[ROUND]", help="A name, an id or its start, a folder, latest or latest~1."),
]
NameOption = Annotated[str | None, option("--name", "NAME", "Label the new round.")]
SuiteOption = Annotated[
    list[str] | None,
    option("--suite", "NAME|FILE", "The tests; also NAME@VERSION or hf:…. Repeatable."),
]
ScorerOption = Annotated[str | None, option("--scorer", "NAME", "For tests that name none.")]
JudgeOption = Annotated[
    str | None,
    option("--judge", "MODEL|URL", "Grades the judged tests. --set judge.KEY=VALUE says more."),
]
NoSandbox = Annotated[
    bool, switch("--no-sandbox", "Run the model's code unconfined if there is no sandbox.")
]
AllowIgnored = Annotated[bool, switch("--allow-ignored", "Run although a setting has no effect.")]
Until = Annotated[
    str | None, option("--until", "TIME|DURATION", "Stop cleanly by then: 07:00, or 7h30m.")
]
MaxSilence = Annotated[
    str | None,
    option("--max-silence", "DURATION", "When an engine counts as hung. Default: by its size."),
]
MaxTemperature = Annotated[
    float | None, option("--max-temperature", "CELSIUS", "Before each pass, wait to cool to this.")
]
MaxLoad = Annotated[
    float | None,
    option("--max-load", "CORES", "Before each pass, wait for other processes to use less."),
]
MaxWait = Annotated[
    str | None, option("--max-wait", "DURATION", "The longest such wait. Default: 10m.")
]
Fleet = Annotated[
    str | None, option("--fleet", "ADDRESS", "Run on the workers of this `fleet scheduler`.")
]
NoReport = Annotated[bool, switch("--no-report", "Do not write report.html.")]
Notify = Annotated[
    list[str] | None, option("--notify", "URL", "An Apprise URL to tell of the end. Repeatable.")
]
