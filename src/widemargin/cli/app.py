"""The commands and their help. Each imports its work late, so that `--help` is quick."""

import io
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

from cyclopts import App, CycloptsError, Parameter, validators

from widemargin import __version__
from widemargin.errors import ParameterError, WidemarginError

if TYPE_CHECKING:
    from widemargin.certificates.request import Request

app = App(
    name="widemargin",
    help="Train support vector machines quickly, and certify how wrong they can be.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)

Output = Annotated[Path | None, Parameter(name=["--output", "-o"])]
Seed = Annotated[int, Parameter(validator=validators.Number(gte=0))]
Seconds = Annotated[float | None, Parameter(validator=validators.Number(gt=0))]
Share = Annotated[float, Parameter(validator=validators.Number(gt=0, lt=1))]
MaybeShare = Annotated[float | None, Parameter(validator=validators.Number(gt=0, lt=1))]


@Parameter(name="*", group="What to certify")
@dataclass(frozen=True, kw_only=True)
class Claim:
    """The flags that shape a certificate.

    Parameters
    ----------
    delta
        The chance that the certificate is too low.
    groups
        A column that marks rows which are not independent, such as those of one patient.
    miss_rate
        Set the threshold to miss at most this share of the positive class.
    positive
        That class. With two classes the default is the later in alphabetical order.
    accepted_error
        Abstain on the hardest rows, so that at most this share of the others are wrong.
    coverage
        Predict sets of labels that hold the true one for at least this share of rows.
    candidates
        How many models or seeds you will try on these rows before keeping the best.
    """

    delta: Share = 0.05
    groups: str | None = None
    miss_rate: MaybeShare = None
    positive: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    accepted_error: MaybeShare = None
    coverage: MaybeShare = None
    candidates: int = 1

    def request(self) -> "Request":
        """Return the same in the library's terms."""
        from widemargin.certificates.request import Request

        if (
            sum(goal is not None for goal in (self.miss_rate, self.accepted_error, self.coverage))
            > 1
        ):
            raise ParameterError("Give only one of --miss-rate, --accepted-error and --coverage.")
        return Request(
            delta=self.delta,
            candidates=self.candidates,
            max_miss_rate=self.miss_rate,
            positive_label=self.positive,
            max_accepted_error=self.accepted_error,
            min_coverage=self.coverage,
        )


_PLAIN = Claim()


@app.command
def train(
    file: Path,
    /,
    *,
    target: str | None = None,
    output: Output = None,
    seed: Seed = 0,
    time_limit: Seconds = None,
    json: bool = False,
    claim: Claim = _PLAIN,
) -> None:
    """Tune and train a classifier, certify its error, and save it.

    Example: widemargin train table.csv -o table.wm

    Parameters
    ----------
    file
        A CSV table with a header, or LIBSVM data. Either may be gzipped.
    target
        The column to predict. The default is the last.
    output
        Where to save the model. The default is the file's name with .wm, in this folder.
    seed
        Chooses the sealed rows. Trying several and keeping the best voids the certificate.
    time_limit
        Seconds for tuning and training. Less time may give a worse model, never a false bound.
    json
        Print the result as JSON.
    """
    from widemargin.cli.train import train_file

    train_file(
        file,
        claim.request(),
        target=target,
        groups=claim.groups,
        output=output,
        seed=seed,
        time_limit=time_limit,
        as_json=json,
    )


@app.command
def certify(
    model: Path,
    file: Path,
    /,
    *,
    target: str | None = None,
    output: Output = None,
    json: bool = False,
    claim: Claim = _PLAIN,
) -> None:
    """Certify a saved model on labelled rows that it has never seen.

    Example: widemargin certify table.wm fresh.csv

    Parameters
    ----------
    model
        A model saved by train.
    file
        Fresh rows with their labels, in the format that the model was trained on.
    target
        The column of labels. The default is the one that the model was trained on.
    output
        Where to save the model with this certificate. A new threshold needs it.
    json
        Print the result as JSON.
    """
    from widemargin.cli.certify import certify_file

    certify_file(
        model,
        file,
        claim.request(),
        target=target,
        groups=claim.groups,
        output=output,
        as_json=json,
    )


@app.command
def rows_needed(
    *, error: float, bound: Share, delta: Share = 0.05, power: Share = 0.8, json: bool = False
) -> None:
    """Say how many unseen rows it takes to certify a bound.

    Example: widemargin rows-needed --error 0.02 --bound 0.03

    Parameters
    ----------
    error
        Your guess at the model's true error.
    bound
        The bound that you hope for.
    delta
        The chance that the certificate is too low.
    power
        The chance that the certificate will reach the bound.
    json
        Print the result as JSON.
    """
    from widemargin.cli.certify import print_rows_needed

    print_rows_needed(error, bound, delta=delta, power=power, as_json=json)


@app.command
def predict(model: Path, file: Path, /, *, output: Output = None) -> None:
    """Write a CSV file with a prediction for each row.

    Example: widemargin predict table.wm new.csv -o predictions.csv

    Parameters
    ----------
    model
        A model saved by train.
    file
        Rows in the format that the model was trained on. Columns are matched by name.
    output
        Where to write. The default is standard output.
    """
    from widemargin.cli.predict import predict_file

    predict_file(model, file, output=output)


@app.command
def demo(*, output: Output = None, json: bool = False) -> None:
    """Train and certify a reader of handwritten digits, with no download.

    Parameters
    ----------
    output
        Where to save the model. By default it is not saved.
    json
        Print the result as JSON.
    """
    from widemargin.cli.demo import run_demo

    run_demo(output=output, as_json=json)


def main() -> NoReturn:
    """Run the command line. Errors go to standard error, with no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may be beyond the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(sys.argv[1:], exit_on_error=False)
        sys.stdout.flush()
    except CycloptsError:  # it has printed its own message
        sys.exit(2)
    except WidemarginError as error:
        sys.exit(f"widemargin: {error}")
    except MemoryError:
        sys.exit("widemargin: there is not enough memory for this data.")
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        sys.exit(f"widemargin: {error.strerror}.")
    sys.exit(0)
