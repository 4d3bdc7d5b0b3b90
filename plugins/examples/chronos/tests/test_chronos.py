"""These download amazon/chronos-bolt-tiny from the Hugging Face Hub."""

from harness_chronos import chronos

from forecast_harness.testing import check_plugin


def test_it_keeps_the_model_contract_with_quantiles_of_its_own():
    findings = check_plugin(chronos("amazon/chronos-bolt-tiny"))
    assert {finding.state for finding in findings} == {"passed"}
