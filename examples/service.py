"""A small web service around one gallery, which any number of workers and machines may share.

    pip install fastapi python-multipart uvicorn
    export BIOFUSE_GALLERY=people.db
    export SERVICE_TOKENS='{"admin": "a long secret", "front door": "another long secret"}'
    uvicorn service:app --app-dir examples --workers 4

A device posts a form to /verify/enter with `subject` and a file for one or more sensors. Until the answer is
`accepted`, it may post further samples with the answer's `attempt`, to any worker. Put the service behind
TLS, and give a token only to a device whose sensors you trust.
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

from biofuse import BiofuseError, GalleryError, InputError, Signal, UnknownSubjectError, Verifier, read
from biofuse.io import Excerpts

log = logging.getLogger("service")

# The service, and not the caller, says how each sensor records and how sure each action must be.
RECORDINGS = {"ecg": (500, 10), "voice": (16_000, 4)}  # samples a second, and seconds
PICTURES = {"fingerprint": 500}  # dots an inch
TARGET_FMR = {"enter": 1e-3, "pay": 1e-4}
MAX_BODY_BYTES = 1_000_000
#: Every refusal takes this long, so that its speed shows nothing and a device cannot guess quickly.
REFUSAL_SECONDS = 1.0


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
    """Each worker opens a Verifier of its own, which its threads share."""
    tokens = json.loads(os.environ["SERVICE_TOKENS"])
    with Verifier(os.environ["BIOFUSE_GALLERY"], config=os.environ.get("SERVICE_CONFIG")) as verifier:
        verifier.warm_up()
        yield {"verifier": verifier, "tokens": tokens, "turns": {name: asyncio.Lock() for name in tokens}}


def caller(request: Request, given: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> str:
    for name, token in request.state.tokens.items():
        if token and secrets.compare_digest(given.credentials.encode(), token.encode()):
            return name
    raise HTTPException(401, "Unknown token.")


def require_admin(name: Annotated[str, Depends(caller)]) -> None:
    if name != "admin":
        raise HTTPException(403, "This needs the administrator's token.")


class Form(NamedTuple):
    subject: str
    attempt: str | None
    samples: dict[str, Any]
    #: For the audit log.
    context: dict[str, str]


async def read_form(request: Request, device: Annotated[str, Depends(caller)]) -> Form:
    """The body is read only once the caller is known."""
    async with request.form(max_files=len(RECORDINGS | PICTURES), max_fields=2) as form:
        fields = dict(form)
        subject, attempt = fields.pop("subject", None), fields.pop("attempt", None)
        if not isinstance(subject, str) or isinstance(attempt, UploadFile):
            raise InputError("Give `subject`, and `attempt` if there is one, as text.")
        samples = {name: await run_in_threadpool(sample_of, name, field) for name, field in fields.items()}
    return Form(subject, attempt, samples, {"device": device, "request": secrets.token_hex(8)})


def sample_of(name: str, field: UploadFile | str) -> Any:
    if isinstance(field, str) or name not in RECORDINGS | PICTURES:  # text could name a file on this server
        raise InputError(f"Samples must be uploaded files, named from {list(RECORDINGS | PICTURES)}.")
    if name in PICTURES:
        return read(field.file, dpi=PICTURES[name], excerpts=Excerpts(1, 1))
    fs, seconds = RECORDINGS[name]
    signal = read(field.file, channel=0, fs=fs, excerpts=Excerpts(1, seconds))
    if not isinstance(signal, Signal) or signal.seconds < seconds:
        raise InputError(f"The {name} must be a recording of {seconds} s at {fs} Hz.")
    return signal


Posted = Annotated[Form, Depends(read_form)]
app = FastAPI(title="biofuse example", lifespan=lifespan)
app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
admin = APIRouter(dependencies=[Depends(require_admin)])


@app.post("/verify/{action}")
async def verify(request: Request, action: Literal["enter", "pay"], form: Posted) -> dict[str, Any]:
    """An unknown name, a wrong sample, a spoof and a lockout all get the same answer. The log says which."""
    async with request.state.turns[form.context["device"]]:
        deadline = asyncio.get_running_loop().time() + REFUSAL_SECONDS
        accepted, attempt = await run_in_threadpool(decide, request.state.verifier, form, TARGET_FMR[action])
        if not accepted:
            await asyncio.sleep(deadline - asyncio.get_running_loop().time())
    return {"accepted": accepted, "attempt": attempt}


def decide(verifier: Verifier, form: Form, target_fmr: float) -> tuple[bool, str]:
    try:
        attempt = verifier.attempt(form.subject, id=form.attempt, target_fmr=target_fmr, context=form.context)
        result = attempt.add(**form.samples)
    except (InputError, UnknownSubjectError) as error:
        log.info("%s: %s", form.context, type(error).__name__)
        return False, form.attempt or secrets.token_urlsafe(60)  # as an attempt's id looks
    log.info("%s: %s, needs %s", form.context, result.code, result.needs)
    return result.accepted, attempt.id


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
