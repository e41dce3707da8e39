"""A small fake of BigQuery's REST API on 127.0.0.1, so that Google's real client and Airflow's real hook are used.

Its answers come from the evaluator of GoogleSQL, or are canned. It bills 10 MiB for each table that a job reads.
"""

import json
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from airflow_provider_integrity.probe.engines.bigquery import BigQueryEngine
from tests.support.bigquery_evaluator import Evaluator, Rejected, cell_of, field_of

PROJECT, DATASET = "my-shop", "sales"
URL = f"bigquery://{PROJECT}/{DATASET}"
PER_TABLE = 10 * 2**20
CLOCK = "SELECT UNIX_MICROS(CURRENT_TIMESTAMP())"
AS_OF = re.compile(r" FOR SYSTEM_TIME AS OF TIMESTAMP '[^']*'")
_QUALIFIED = re.compile(rf"(?:`?{PROJECT}`?\.)?`?{DATASET}`?\.`?(\w+)`?")
_STATUSES = {"notFound": 404, "accessDenied": 403, "backendError": 500}


class Failure(Exception):
    def __init__(self, reason, message):
        self.error = {"reason": reason, "message": message}


class Service:
    """What is the same whoever answers the queries: jobs, bills, pages and errors."""

    def __init__(self):
        self.tables = {}
        """By name, as the API describes them."""
        self.jobs = {}
        self.dry_runs = []
        self.pages = []
        self.page_rows = 10_000
        self.statistics = {}
        """Added to those of each job that reads a table."""
        self.before_job = lambda statement: None
        """It may raise a `Failure`. If it returns True, the job runs until it is cancelled."""
        self._results = {}

    def answer(self, statement, lists, dry_run):
        """The fields, the rows and the names of the tables that were read."""
        raise NotImplementedError

    @property
    def billed(self):
        """The jobs that cost something."""
        return [job for job in self.jobs.values() if int(job["statistics"]["query"].get("totalBytesBilled") or 0)]

    def handle(self, method, path, options, body):
        match method, *path:
            case "POST", _, "jobs":
                return self._insert(body)
            case "GET", _, "jobs", job:
                return self.jobs[job]
            case "POST", _, "jobs", job, "cancel":
                stopped = {"reason": "stopped", "message": "Job execution was cancelled: User requested cancellation"}
                self.jobs[job]["status"] = {"state": "DONE", "errorResult": stopped, "errors": [stopped]}
                return {"job": self.jobs[job]}
            case "GET", _, "queries", job:
                return self._page(job, options)
            case "GET", project, "datasets":
                return {"datasets": [{"datasetReference": {"projectId": project, "datasetId": DATASET}}]}
            case "GET", project, "datasets", dataset, "tables" if dataset == DATASET:
                return {"tables": [self._table(project, name) for name in self.tables]}
            case "GET", project, "datasets", dataset, "tables", name if dataset == DATASET and name in self.tables:
                return self._table(project, name)
        raise Failure("notFound", f"Not found: {'/'.join(path)}")

    def _table(self, project, name):
        reference = {"projectId": project, "datasetId": DATASET, "tableId": name}
        return {"tableReference": reference, "type": "TABLE", **self.tables[name]}

    def _insert(self, job):
        query, dry_run = job["configuration"]["query"], job["configuration"].get("dryRun")
        lists = {
            each["name"]: [int(item["value"]) for item in each["parameterValue"]["arrayValues"]]
            for each in query.get("queryParameters", ())
        }
        job["jobReference"].setdefault("location", "US")
        job |= {"status": {"state": "DONE"}, "statistics": {"query": {"statementType": "SELECT"}}}
        if dry_run:
            self.dry_runs.append(job)
            job["statistics"]["query"]["schema"] = {"fields": self.answer(query["query"], lists, True)[0]}
            return job
        name = job["jobReference"]["jobId"]
        self.jobs[name] = job
        try:
            if self.before_job(query["query"]):
                job["status"] = {"state": "RUNNING"}
                return job
            fields, rows, read = self.answer(query["query"], lists, False)
            cost, limit = PER_TABLE * len(read), query.get("maximumBytesBilled")
            if limit and 0 < int(limit) < cost:
                words = f"Query exceeded limit for bytes billed: {limit}. {cost} or higher required."
                raise Failure("bytesBilledLimitExceeded", words)
            self._results[name] = fields, rows
            job["statistics"]["query"]["totalBytesBilled"] = str(cost)
            job["statistics"] |= self.statistics if read else {}
        except Failure as failure:
            job["status"] |= {"errorResult": failure.error, "errors": [failure.error]}
        return job

    def _page(self, name, options):
        job = self.jobs[name]
        if job["status"]["state"] != "DONE":
            time.sleep(0.02)
            return {"jobReference": job["jobReference"], "jobComplete": False}
        if error := job["status"].get("errorResult"):
            raise Failure(**error)
        fields, rows = self._results[name]
        start = int(options.get("pageToken", 0))
        end = start + min(int(options.get("maxResults", self.page_rows)), self.page_rows)
        self.pages.append(rows[start:end])
        page = {"jobReference": job["jobReference"], "jobComplete": True, "schema": {"fields": fields}}
        page |= {"totalRows": str(len(rows))}
        if end > start:
            page["rows"] = [{"f": [{"v": cell} for cell in row]} for row in rows[start:end]]
        return page | ({"pageToken": str(end)} if start < end < len(rows) else {})


class Canned(Service):
    """Two tables of one integer column. Unless `rows` are set, a query gives a count and a checksum."""

    def __init__(self):
        super().__init__()
        self.tables = {name: {"schema": {"fields": [{"name": "id", "type": "INTEGER"}]}} for name in ("orders", "copy")}
        self.rows = [["3", "12345"]]

    def answer(self, statement, lists, dry_run):
        if dry_run or statement == CLOCK:
            return [{"name": "id", "type": "INTEGER"}], [["1767225600000001"]], ()
        return [{"name": f"c{at}", "type": "INTEGER"} for at in range(len(self.rows[0]))], self.rows, ["orders"]


class Evaluated(Service):
    def __init__(self, evaluator):
        super().__init__()
        self._evaluator, self._contents = evaluator, {}

    def create(self, table, query):
        """As CREATE OR REPLACE TABLE ... AS would."""
        self._contents[table] = columns, _ = self._evaluator.run(query, self._contents)
        self.tables[table] = {"schema": {"fields": [field_of(each.name, each.type) for each in columns]}}

    def answer(self, statement, lists, dry_run):
        if len(statement) > 1024 * 1000:
            raise Failure("invalid", "The query is too large.")
        try:
            self._evaluator.tables_in(statement)  # the syntax of what is cut out next
            statement = _QUALIFIED.sub(r"`\1`", AS_OF.sub("", statement))
            read = {".".join(parts) for parts in self._evaluator.tables_in(statement)}
            if missing := read - set(self._contents):  # the evaluator would ignore letter case
                raise Failure("notFound", f"Not found: Table {PROJECT}:{DATASET}.{min(missing)} was not found")
            tables = {name: self._contents[name] for name in read}
            columns, content = self._evaluator.run(statement, tables, lists, dry_run)
        except Rejected as error:
            raise Failure("invalidQuery", str(error)) from None
        names = [f"f{at}_" if each.name[:1] in ("", "$") else each.name for at, each in enumerate(columns)]
        if len({name.lower() for name in names}) < len(names):
            raise Failure("invalidQuery", "Duplicate column names in the result are not supported.")
        rows = [] if dry_run else [list(map(cell_of, row.cell)) for row in content.table_data.row]
        return [field_of(name, each.type) for name, each in zip(names, columns, strict=True)], rows, read


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        path = [unquote(part) for part in url.path.removeprefix("/bigquery/v2/projects/").split("/")]
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        try:
            status, reply = 200, self.server.service.handle(self.command, path, dict(parse_qsl(url.query)), body)
        except Failure as failure:
            status = _STATUSES.get(failure.error["reason"], 400)
            reply = {"error": {"code": status, "message": failure.error["message"], "errors": [failure.error]}}
        except Exception as error:  # a dropped connection would only be tried again
            status, reply = 400, {"error": {"message": f"The fake failed: {error!r}"}}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serving(service):
    """Point Google's client at the service. It gets anonymous credentials, and never looks for real ones."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("NO_GCE_CHECK", "true")
        patch.setenv("NO_PROXY", "127.0.0.1")
        patch.setenv("BIGQUERY_EMULATOR_HOST", f"http://127.0.0.1:{server.server_port}")
        from google.auth.credentials import AnonymousCredentials

        patch.setattr("google.auth.default", lambda *_, **__: (AnonymousCredentials(), None))
        server.service = service
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield service
        finally:
            server.shutdown()


@pytest.fixture
def canned_bigquery(monkeypatch):
    """Canned replies cannot answer the check before a run, so it is left to the tests on the evaluator."""
    monkeypatch.setattr(BigQueryEngine, "tried_on_a_real_server", True)
    with serving(Canned()) as service:
        yield service


@pytest.fixture(scope="session")
def evaluator(request):
    return Evaluator(request.config.cache.mkdir("zetasql"))


@pytest.fixture
def bigquery(evaluator):
    """An empty dataset at `URL`, whose queries the evaluator answers."""
    with serving(Evaluated(evaluator)) as service:
        yield service
