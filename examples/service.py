"""A small web service around one gallery, which any number of workers and machines may share.

    pip install fastapi python-multipart uvicorn
    export BIOFUSE_GALLERY=people.db
    export SERVICE_TOKENS='{"admin": "a long secret", "front door": "another long secret"}'
    uvicorn service:app --app-dir examples --workers 4

A device posts a form to /verify/enter with `subject` and a file for one or more sensors. Until the answer is
`accepted`, it may post further samples with the answer's `attempt`, to any worker. The answer's `prompt`
is for the person, and `needs` names the sensors to switch on. Put the service behind TLS, and give a token
only to a device whose sensors you trust. GET /health needs none.
"""

import asyncio
import json
import logging
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.datastructures import UploadFile
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from biofuse import (
    BiofuseError,
    Excerpts,
    GalleryError,
    Image,
    InputError,
    ReadError,
    Signal,
    UnknownSubjectError,
    Verifier,
    read,
)

log = logging.getLogger("service")

# The service, and not the caller, says how long a recording lasts and how sure each action must be. The rates
# and resolutions are those of your sensors, for files that state none.
RECORDINGS = {"ecg": (500, 10), "voice": (16_000, 4)}  # samples a second, and seconds
PICTURES = {"fingerprint": 500}  # dots an inch
#: A door's sensors, in the order in which it asks for them.
PROMPTS = {"ecg": "Touch the pads.", "fingerprint": "Use your finger."}
TARGET_FMR = {"enter": 1e-3, "pay": 1e-4}
MAX_BODY_BYTES, MAX_FILES = 1_000_000, 10
#: Every refusal takes this long, so that its speed shows nothing and a device cannot guess quickly.
REFUSAL_SECONDS = 1.0


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
    """Each worker opens a Verifier of its own, which its threads share."""
    # uvicorn sets up only its own loggers. This shows the service's lines, and biofuse's events.
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    tokens = json.loads(os.environ["SERVICE_TOKENS"])
    with Verifier(os.environ["BIOFUSE_GALLERY"], config=os.environ.get("SERVICE_CONFIG")) as verifier:
        verifier.warm_up()
        yield {"verifier": verifier, "tokens": tokens, "turns": {name: asyncio.Lock() for name in tokens}}


def caller(request: Request, given: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> str:
    for name, token in request.state.tokens.items():
        if token and secrets.compare_digest(given.credentials.encode(), token.encode()):
            return str(name)
    raise HTTPException(401, "Unknown token.")


def require_admin(name: Annotated[str, Depends(caller)]) -> None:
    if name != "admin":
        raise HTTPException(403, "This needs the administrator's token.")


class Form(NamedTuple):
    subject: str
    attempt: str | None
    #: Each modality's files, of which only enrolment takes several.
    samples: dict[str, Any]
    #: For the audit log.
    context: dict[str, str]


async def read_form(request: Request, device: Annotated[str, Depends(caller)]) -> Form:
    """The body is read only once the caller is known."""
    async with request.form(max_files=MAX_FILES, max_fields=2) as form:
        subject, attempt = form.get("subject"), form.get("attempt")
        if (
            not isinstance(subject, str)
            or isinstance(attempt, UploadFile)
            or len(form.getlist("subject")) > 1
        ):
            raise InputError("Give one `subject`, and `attempt` if there is one, as text.")
        samples: dict[str, Any] = {}
        for name, field in form.multi_items():
            if name not in ("subject", "attempt"):
                samples.setdefault(name, []).append(await run_in_threadpool(sample_of, name, field))
    return Form(subject, attempt, samples, {"device": device, "request": secrets.token_hex(8)})


def sample_of(name: str, field: UploadFile | str) -> Signal | Image:
    if isinstance(field, str) or name not in RECORDINGS | PICTURES:  # text could name a file on this server
        raise InputError(f"Samples must be uploaded files, named from {list(RECORDINGS | PICTURES)}.")
    content = field.file.read()
    if name in PICTURES:
        image: object = read(content, excerpts=Excerpts(1, 1))
        if not isinstance(image, Image):
            raise InputError(f"The {name} must be a picture.")
        return image.with_dpi(image.dpi or PICTURES[name])
    fs, seconds = RECORDINGS[name]
    try:
        signal: object = read(content, channel=0, excerpts=Excerpts(1, seconds))
    except ReadError as error:
        if "no sampling rate" not in str(error):
            raise
        signal = read(content, channel=0, fs=fs, excerpts=Excerpts(1, seconds))
    if not isinstance(signal, Signal) or round(signal.seconds, 1) < seconds:
        raise InputError(f"The {name} must be a recording of {seconds} s.")
    return signal


Posted = Annotated[Form, Depends(read_form)]
app = FastAPI(title="biofuse example", lifespan=lifespan)
app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
admin = APIRouter(dependencies=[Depends(require_admin)])


@app.get("/health")
def health(request: Request) -> dict[str, str]:
    """503 while the gallery cannot be read."""
    request.state.verifier.gallery.audit(limit=1)
    return {"status": "ok"}


@app.post("/verify/{action}")
async def verify(request: Request, action: Literal["enter", "pay"], form: Posted) -> dict[str, Any]:
    """An unknown name, a wrong sample, a spoof and a lockout all get the same answer. The log says which."""
    if not form.samples or any(len(files) > 1 for files in form.samples.values()):
        raise InputError("Give one file for each sensor that was used.")
    form = form._replace(samples={name: files[0] for name, files in form.samples.items()})
    async with request.state.turns[form.context["device"]]:
        deadline = asyncio.get_running_loop().time() + REFUSAL_SECONDS
        accepted, attempt = await run_in_threadpool(decide, request.state.verifier, form, TARGET_FMR[action])
        prompt, needs = "Welcome.", list[str]()
        if not accepted:
            prompt, needs = await run_in_threadpool(next_step, request.state.verifier, form.samples)
            await asyncio.sleep(deadline - asyncio.get_running_loop().time())
    return {"accepted": accepted, "attempt": attempt, "prompt": prompt, "needs": needs}


def decide(verifier: Verifier, form: Form, target_fmr: float) -> tuple[bool, str]:
    try:
        attempt = verifier.attempt(form.subject, id=form.attempt, target_fmr=target_fmr, context=form.context)
        result = attempt.add(**form.samples)
    except InputError as error:  # such as an unknown name, which leaves no event
        log.info("%s: %s", form.context, type(error).__name__)
        return False, form.attempt or secrets.token_urlsafe(60)  # as an attempt's id looks
    return result.accepted, attempt.id


def next_step(verifier: Verifier, samples: dict[str, Any]) -> tuple[str, list[str]]:
    """From the samples alone. A result's `needs` would tell who is enrolled, and how near a forgery came."""
    checks = verifier.check_liveness(**samples).checks
    if poor := [each.modalities[0] for each in checks if each.name == "plausibility" and not each.passed]:
        return "Speak again." if poor == ["voice"] else "Touch again.", poor
    sensor = min(PROMPTS, key=lambda name: name in samples)
    return PROMPTS[sensor], [sensor]


@admin.post("/enroll", status_code=201)
def enroll(request: Request, form: Posted) -> Any:
    return request.state.verifier.enroll(form.subject, context=form.context, **form.samples).to_dict()


@admin.post("/confirm")
def confirm(request: Request, form: Posted) -> Any:
    """Staff have checked who this was, so their template may learn from the attempt."""
    return request.state.verifier.attempt(form.subject, id=form.attempt, context=form.context).confirm()


@admin.post("/status")
def status(request: Request, form: Posted) -> Any:
    return request.state.verifier.status(form.subject).to_dict()


@admin.post("/unlock", status_code=204)
def unlock(request: Request, form: Posted) -> None:
    request.state.verifier.unlock(form.subject, context=form.context)


@admin.post("/delete", status_code=204)
def delete(request: Request, form: Posted) -> None:
    request.state.verifier.delete(form.subject, context=form.context)


app.include_router(admin)


@app.exception_handler(BiofuseError)
def explain(_: Request, error: BiofuseError) -> JSONResponse:
    if isinstance(error, GalleryError):  # its message is for the operator
        log.error("%s", error)
        return JSONResponse({"detail": "The gallery cannot be used just now."}, 503)
    return JSONResponse({"detail": str(error)}, 404 if isinstance(error, UnknownSubjectError) else 422)
