//! A dashboard on its own database, and a client for it.

use serde_json::Value;
use slackline_dashboards::{Access, serve};
use slackline_telemetry::Database;
use sqlx::AssertSqlSafe;
use tokio::{net::TcpListener, runtime::Runtime};
use tokio_util::sync::CancellationToken;
use ureq::http::{Request, Response};

pub struct Site {
    pub database: Database,
    pub address: String,
    pub runtime: Runtime,
}

impl Site {
    pub fn new(access: Access) -> Self {
        let runtime = Runtime::new().unwrap();
        let database = runtime.block_on(Database::temporary()).unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(serve(
            listener,
            database.pool().clone(),
            access,
            CancellationToken::new(),
        ));
        let site = Self {
            database,
            address,
            runtime,
        };
        site.execute(include_str!("../fleet.sql"));
        site
    }

    pub fn execute(&self, sql: &str) {
        let statement = sqlx::raw_sql(AssertSqlSafe(sql)).execute(self.database.pool());
        self.runtime.block_on(statement).unwrap();
    }

    pub fn number(&self, sql: &str) -> f64 {
        let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT ({sql})::float8")));
        self.runtime
            .block_on(query.fetch_one(self.database.pool()))
            .unwrap()
    }

    pub fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Response<String> {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None);
        let request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.address));
        let request = headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, *value)
        });
        let agent = config.build().new_agent();
        let response = match method {
            "GET" => agent.run(request.body(()).unwrap()),
            _ => agent.run(request.body(body).unwrap()),
        };
        response
            .unwrap()
            .map(|mut body| body.read_to_string().unwrap())
    }

    pub fn get(&self, path: &str) -> Value {
        json(self.send("GET", path, &[], b""))
    }
}

#[track_caller]
pub fn json(response: Response<String>) -> Value {
    assert_eq!(response.status(), 200, "{}", response.body());
    serde_json::from_str(response.body()).unwrap()
}

#[track_caller]
pub fn assert_refused(response: Response<String>, status: u16, words: &str) {
    assert_eq!(response.status(), status, "{}", response.body());
    assert!(response.body().contains(words), "{}", response.body());
}

#[track_caller]
pub fn assert_close(shown: &Value, expected: f64) {
    let close = shown
        .as_f64()
        .is_some_and(|shown| (shown - expected).abs() <= 1e-9 * expected.abs());
    assert!(close, "{shown} is not {expected}");
}
