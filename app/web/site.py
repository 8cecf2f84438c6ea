"""The pages. They only read: looking at an audit here adds nothing to its log."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import urlencode

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route

from holdwater.listening import is_token
from holdwater.servers.audit.headline.choosing import is_void, leading_advice
from holdwater.servers.audit.report.pages import content_policy, environment
from holdwater.servers.audit.verdict import summarise
from holdwater.servers.time.window.cutoffs import documented_models
from holdwater.shared.errors import HoldwaterError, InputError, StoreError
from holdwater.shared.i18n import Lang, sentences
from holdwater.shared.i18n.catalogue import translate
from holdwater.shared.session import store
from holdwater.shared.session.audit import Audit
from holdwater.shared.toolkit.runner import NOT_RECORDED
from holdwater.web.calculators import CALCULATORS, Reading
from holdwater.web.guard import OwnOriginOnly
from holdwater.web.runs import NEW_RUN, example_runs, read_runs

AUDITS_PER_PAGE = 20
POLICY = content_policy(form_action="'self'")
HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Links:
    """Addresses that keep the reader's language."""

    request: Request
    lang: Lang

    def to(self, path: str, **query: object) -> str:
        query |= {} if self.lang == "en" else {"lang": self.lang}
        return f"{path}?{urlencode(query, doseq=True)}" if query else path

    @property
    def in_other_language(self) -> str:
        query = [each for each in self.request.query_params.multi_items() if each[0] not in ("token", "lang")]
        return "?" + urlencode([*query, ("lang", "zh" if self.lang == "en" else "en")])


def create_app(token: str) -> Starlette:
    """Audits hold source code, so their pages need the token. The calculators read nothing, and are open."""
    return Starlette(
        routes=[
            Route("/", partial(_for_owner, token, _audits)),
            Route("/audits/{audit_id}", partial(_for_owner, token, _report)),
            *(Route(f"/{name}", partial(_calculator, name=name)) for name in CALCULATORS),
        ],
        middleware=[Middleware(OwnOriginOnly)],
        exception_handlers={404: _problem, HoldwaterError: _problem},
    )


def _for_owner(token: str, page: Callable[[Request], HTMLResponse], request: Request) -> HTMLResponse:
    cookie = f"holdwater-{request.url.port}"  # A browser shares cookies between the ports of a host.
    if is_token(request.cookies.get(cookie, ""), token):
        return page(request)
    if not is_token(request.query_params.get("token", ""), token):
        return _page(request, "locked.html", {}, 401)
    response = page(request)
    response.set_cookie(cookie, token, httponly=True, samesite="strict")
    return response


def _audits(request: Request) -> HTMLResponse:
    asked = request.query_params.get("page", "")
    listed = sorted(store.list_audits(), key=lambda each: each.changed_at, reverse=True)
    pages = max(-(-len(listed) // AUDITS_PER_PAGE), 1)
    page = min(max(int(asked), 1), pages) if asked.isdecimal() and len(asked) < 10 else 1
    rows = [_row(each) for each in listed[(page - 1) * AUDITS_PER_PAGE : page * AUDITS_PER_PAGE]]
    return _page(request, "audits.html", {"rows": rows, "page": page, "pages": pages})


def _row(listed: store.Listed) -> dict[str, Any]:
    """One audit that cannot be opened must not hide the others."""
    try:
        audit = Audit.open(listed.audit_id)
        advice = leading_advice(audit)[1]
        void = [each.name for each in audit.checks if each.status != "failed" and is_void(audit, each.name)]
        return {"listed": listed, "verdict": audit.verdict, "checks": audit.checks, "advice": advice, "void": void}
    except StoreError as error:
        return {"listed": listed, "problem": str(error)}


def _report(request: Request) -> HTMLResponse:
    from holdwater.servers.audit.report.page import report_context

    audit = Audit.open(request.path_params["audit_id"])
    return _page(request, "report.html", report_context(audit, summarise(audit)))


def _calculator(request: Request, name: str) -> HTMLResponse:
    calculator, form, links = CALCULATORS[name], request.query_params, _links(request)
    listed = read_runs(form) if name == "perturbations" else None
    is_sent = any(each.name in form for each in calculator.fields) or bool(listed and listed.runs)
    reading = calculator.read(form) if is_sent else Reading()
    errors = (listed.errors if listed else {}) | reading.errors
    example: dict[str, object] = {**calculator.example}
    if listed:
        example["run"] = [str(replace(each, detail=translate(each.detail, links.lang))) for each in example_runs()]
    order = [*NEW_RUN, *(each.name for each in calculator.fields)]
    context: dict[str, Any] = {
        "name": name,
        "calculator": calculator,
        "form": dict(form),
        "listed": listed,
        "has_counts": any(form.get(each.name) for each in calculator.fields),
        "models": documented_models() if "model" in order else [],
        "example": links.to(f"/{name}", **example),
        "errors": errors,
        "first_wrong": next((each for each in order if each in errors), None),
    }
    if is_sent and not errors:
        arguments = reading.values
        if listed:
            arguments = {"perturbations": listed.with_counts(arguments), "alpha": arguments["alpha"]}
        if arguments.get("perturbations") != []:
            try:
                result = calculator.run(arguments)
            except InputError as error:  # The fields are each right, and still the tool refuses them.
                errors[calculator.fields[0].name] = sentences(error.cause, error.repair)
                return _page(request, "calculator.html", context, 422)
            result.caveats.remove(NOT_RECORDED)  # The page says so in its own words.
            context["r"] = result.model_dump()
    return _page(request, "calculator.html", context, 422 if errors else 200)


def _problem(request: Request, error: Exception) -> HTMLResponse:
    is_absent = isinstance(error, HTTPException | InputError)
    return _page(request, "problem.html", {"problem": None if is_absent else str(error)}, 404 if is_absent else 500)


def _page(request: Request, template: str, context: dict[str, Any], status: int = 200) -> HTMLResponse:
    links = _links(request)
    page = environment(links.lang, "holdwater.web").get_template(template)
    return HTMLResponse(page.render(context, links=links, policy=POLICY), status, HEADERS)


def _links(request: Request) -> Links:
    return Links(request, "zh" if request.query_params.get("lang") == "zh" else "en")
