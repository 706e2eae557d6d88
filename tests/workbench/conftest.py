import polars as pl
import pytest

from thyrokit.workbench.train import train


@pytest.fixture(scope="session")
def table(examples):
    return pl.read_csv(examples / "follow-up.csv")


@pytest.fixture(scope="session")
def model(table):
    return train(table, "outcome", "logistic").model


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "logistic.tkm"
    model.save(path)
    return path


@pytest.fixture
def patient():
    return {
        "age": 58, "sex": "M", "tsh (mIU/L)": 7.3, "ft4 (pmol/L)": 14.1, "tpo_positive": "yes",
        "ultrasound": "patchy",
    }  # fmt: skip
