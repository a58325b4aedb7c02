import numpy as np
import polars as pl
import pytest

import obligor
from obligor import ObligorError
from obligor.fitting.screening import verdict_by_name


def fate(table, column, **settings):
    return (
        obligor.fit(table, "bad", **settings).selection().filter(column=column).row(0, named=True)
    )


@pytest.mark.parametrize(
    ("step", "names"),
    [
        (
            "after lending",
            "RecoveryAmount total_repaid principal_received outstanding_principal written_off_amt last_payment_date settlement_flag lst_pay_amt fpd30 npl_flag",
        ),
        (
            "own grade or price",
            "grade SubGrade interest_rate APR risk_tier installment true_pd rate_of_interest int_rt pd_12m",
        ),
        (
            "protected",
            "CODE_GENDER race MaritalStatus maritalstatus religion nationality zip postcode Age cust_age age_at_application DAYS_BIRTH dob public_assistance_income business_owner_age CUSTAGE agegrp MARSTAT zipcd",
        ),
        ("date", "orig_year issue_month vintage"),
        ("outcome", "default_flag is_bad TARGET"),
        (
            None,
            "account_age age_oldest_tr vehicle_age CLAGE mortgage average_balance installment_rate down_payment monthly_payment total_monthly_payments prior_charge_offs chargeoff_within_12_mths bureau_grade NumberOfTimes90DaysLate trace_count inq_last_6mths state employment_age bank_age years_at_zip balance_apr property_grade chargeoff_count has_foreclosure mob_verified",
        ),
    ],
)
def test_names(step, names):
    found = {name: (verdict_by_name(name) or [None])[0] for name in names.split()}
    assert found == dict.fromkeys(found, step)


def test_the_simulated_lender_keeps_only_honest_columns():
    found = obligor.fit(obligor.simulate.loans(8000), "bad", date="funded_on").selection()
    held = set(found.filter(status="held out")["column"])
    assert held == {
        "loan_id",
        "funded_on",
        "bad",
        "age",
        "sex",
        "grade",
        "interest_rate",
        "true_pd",
        "recoveries",
        "account_adjustment",
        "charged_off_on",
    }


def test_a_column_that_is_set_only_for_bads_is_named_as_a_leak(loans, rng):
    table = loans.with_columns(
        v7=pl.col("bad") * pl.Series((rng.random(len(loans)) < 0.05) * rng.random(len(loans)))
    )
    assert "leak: apart from its usual value" in fate(table, "v7")["reason"]
    listed = fate(table, "v7", features=["v7", "income"])
    assert listed["status"] != "held out"
    assert "only because it is listed. Looks like a leak" in listed["notes"]


def test_an_amount_that_leaks_only_beside_another(loans, rng):
    repaid = pl.when(bad=1).then(pl.Series(rng.uniform(0.1, 1, len(loans)))).otherwise(1.15)
    found = fate(loans.with_columns(v3=(repaid * pl.col("amount")).round(2)), "v3")
    assert "divided by 'amount'" in found["reason"]


def test_strength_needs_a_hint_unless_it_is_implausible(loans, rng):
    def step(name, separation):
        values = pl.Series(rng.normal(size=len(loans))) + separation * loans["bad"]
        return fate(loans.with_columns(values.alias(name)), name)["step"]

    assert [
        step("current_dti", 1.3),
        step("latest_score", 1.3),
        step("latest_score", 0.5),
        step("v1", 2.5),
    ] == ["", "after lending", "", "after lending"]


def test_columns_that_are_implausible_together(loans, rng):
    leaks = {f"v{i}": pl.Series(rng.normal(size=len(loans))) + 1.6 * loans["bad"] for i in range(5)}
    found = obligor.fit(loans.with_columns(**leaks), "bad").selection()
    assert found["reason"].str.contains("strongest column of a card").sum() >= 3


def test_late_dates_and_what_is_derived_from_them(loans):
    table = loans.with_columns(
        seen=pl.col("funded_on").dt.offset_by(pl.format("{}mo", 20 - 9 * pl.col("bad")))
    )
    settings = {"date": "funded_on", "derived": {"life": "months_between(funded_on, seen)"}}
    assert "100% of it is after 'funded_on'" in fate(table, "seen", **settings)["reason"]
    assert "Derived from 'seen'" in fate(table, "life", **settings)["reason"]
    with pytest.raises(ObligorError, match="'seen' cannot be a feature.*months_between"):
        obligor.fit(table, "bad", features=["seen"])


def test_ids_free_text_and_protected_values_under_any_name(loans, rng):
    size = len(loans)
    table = loans.sort("bad").with_columns(
        v1=pl.Series(np.arange(size) * 3 + 10_000),
        v2=pl.Series([f"remark {i}" for i in range(size)]),
        v3=pl.Series(rng.choice(["Male", "Female"], size)),
        v4=pl.col("funded_on").dt.strftime("%Y%m%d").cast(pl.Int64),
        cents=pl.Series(rng.choice(10**9, size, replace=False)),
    )
    found = dict(obligor.fit(table, "bad").selection().select("column", "step").rows())
    assert [found[name] for name in ("v1", "v2", "v3", "v4", "cents")] == [
        "id",
        "free text",
        "protected",
        "date",
        "IV",
    ]


def test_allow_brings_one_column_back():
    table = obligor.simulate.loans(4000)
    assert fate(table, "grade", selection={"allow": ["grade"]})["status"] != "held out"


def test_a_fault_in_a_column_that_cannot_be_used_does_not_stop_the_fit(loans):
    table = loans.with_columns(notes=pl.Series(["oops", *map(str, range(len(loans) - 1))]))
    with pytest.raises(ObligorError, match="column 'notes', row 1: 'oops'"):
        obligor.fit(table, "bad")
    assert fate(table, "notes", selection={"drop": ["notes"]})["step"] == "drop list"
