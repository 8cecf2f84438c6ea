"""Whether a model's decisions follow its inputs."""

from holdwater.shared.i18n import say
from holdwater.shared.session.scope import NO_MODEL_DECIDES, unless
from holdwater.shared.session.spec import CheckSpec

SPEC = CheckSpec(
    required=unless(model_role=NO_MODEL_DECIDES),
    supply=say(
        "Call plan_perturbations, really run every case, then send the decisions to "
        "counterfactual_audit. For a Python function, run_perturbations does all three."
    ),
    first_call="plan_perturbations",
)
