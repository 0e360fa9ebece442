"""The commands and their help. Each imports its work late, so that `--help` is quick."""

import os
import sys
from pathlib import Path
from typing import Annotated, NoReturn

from cyclopts import App, CycloptsError, Parameter, validators

from widemargin import __version__
from widemargin.errors import WidemarginError

app = App(
    name="widemargin",
    help="Train support vector machines quickly, and certify how wrong they can be.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)

Output = Annotated[Path | None, Parameter(name=["--output", "-o"])]
Seed = Annotated[int, Parameter(validator=validators.Number(gte=0))]


@app.command
def train(
    file: Path,
    /,
    *,
    target: str | None = None,
    output: Output = None,
    seed: Seed = 0,
    json: bool = False,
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
    json
        Print the result as JSON.
    """
    from widemargin.cli.train import train_file

    train_file(file, target=target, output=output, seed=seed, as_json=json)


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
