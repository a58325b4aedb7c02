"""The workbench's routes. Each answer is pieces of the page, which hold aggregates only."""

from importlib.resources import files
from typing import Any

from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles

from obligor.errors import ObligorError
from obligor.workbench import views
from obligor.workbench.commands import Command, Reason, Viewing
from obligor.workbench.guard import Guard
from obligor.workbench.session import Session

Answer = dict[str, Any]
_STALE = "The study changed after this page was drawn, so that edit was not made. Try it again."


def application(session: Session, token: str, port: int) -> Guard:
    """The page and its requests, under the token's path."""
    app = FastAPI(openapi_url=None)
    for routes in (_page_routes(session), _editing_routes(session)):
        app.include_router(routes, prefix=f"/{token}")
    app.mount(f"/{token}/static", StaticFiles(packages=[("obligor.workbench", "static")]))

    @app.exception_handler(ObligorError)
    def refuse(_: Request, error: ObligorError) -> JSONResponse:
        return JSONResponse({"refusal": str(error), "state": views.state(session)}, 422)

    @app.exception_handler(RequestValidationError)
    def refuse_request(request: Request, error: RequestValidationError) -> JSONResponse:
        fault = error.errors()[0]
        return refuse(request, ObligorError(f"Bad request: {fault['loc'][-1]}: {fault['msg']}."))

    return Guard(app, token, port)


def _page_routes(session: Session) -> APIRouter:
    routes = APIRouter()

    @routes.get("/")
    def page() -> HTMLResponse:
        return HTMLResponse(views.page(session))

    @routes.get("/report.css")
    def styles() -> FileResponse:
        return FileResponse(str(files("obligor.report") / "static" / "report.css"))

    @routes.get("/plotly.js")
    def plotly() -> FileResponse:
        return FileResponse(str(files("plotly") / "package_data" / "plotly.min.js"))

    @routes.get("/state")
    def state() -> Answer:
        return {"state": views.state(session)}

    @routes.get("/points")
    def points() -> Answer:
        return {"points": views.points(session.editor)}

    @routes.get("/changes")
    def changes() -> Answer:
        return {"changes": views.changes(session.editor)}

    @routes.get("/draft")
    def draft() -> PlainTextResponse:
        return PlainTextResponse(session.editor.text())

    return routes


def _editing_routes(session: Session) -> APIRouter:
    routes = APIRouter()

    def showing(column: str) -> Answer:
        with session.lock:
            name = session.editor.names.find(column, "to show")
            pane = views.column_pane(session, name)
            return {"state": views.state(session), "name": name, "column": pane}

    @routes.post("/column")
    def column(viewing: Viewing) -> Answer:
        return showing(viewing.column)

    @routes.post("/edit")
    def edit(command: Command) -> Answer:
        with session.lock:
            if command.revision != session.revision:
                raise ObligorError(_STALE)
            session.edit(command.column, command.applied)
            return showing(command.column)

    @routes.post("/undo")
    def undo() -> Answer:
        return showing(session.undo())

    @routes.post("/redo")
    def redo() -> Answer:
        return showing(session.redo())

    @routes.post("/reason")
    def reason(given: Reason) -> Answer:
        session.explain(given.column, given.reason)
        return {"state": views.state(session)}

    @routes.post("/save")
    def save(viewing: Viewing) -> Answer:
        session.save()
        return showing(viewing.column)

    @routes.post("/refit")
    def refit(viewing: Viewing) -> Answer:
        refusal = session.refit()
        panes = {"columns": views.column_list(session), "card": views.card_pane(session)}
        return {**panes, **showing(viewing.column), "refusal": refusal}

    return routes
