//! An order service that knows nothing of refunds, until a plugin is installed in its root.
//!
//! Run it as `orders ROOT PORT`. From the repository:
//!
//! ```sh
//! cargo build -p orders -p refunds -p toolbay-cli
//! mkdir -p shop && target/debug/orders shop 8080 &
//! target/debug/toolbay --root shop install target/debug/librefunds.so
//! curl -H 'Authorization: Bearer token-17' -X POST localhost:8080/orders/1/pay
//! curl -H 'Authorization: Bearer token-17' -d '{"id": 1}' localhost:8080/tools/refund
//! ```

mod database;

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::Value;
use toolbay::{Caller, Dialect, Host, View};

use self::database::{Database, Order};

/// Stands in for the app's own sign-in: each user's token, name and tools.
const USERS: [(&str, &str, &[&str]); 2] =
    [("token-17", "u17", &["refund", "receipts"]), ("token-42", "u42", &["receipts"])];

#[derive(Clone)]
struct App {
    database: Arc<Database>,
    host: Host,
}

type Reply<T> = Result<Json<T>, (StatusCode, String)>;

fn main() -> Result<()> {
    // A sandboxed plugin runs in another process of this same program.
    toolbay::run_worker_if_asked();

    let mut arguments = std::env::args().skip(1);
    let (root, port) = arguments.next().zip(arguments.next()).context("usage: orders ROOT PORT")?;
    let database = Arc::new(Database::open(&std::path::Path::new(&root).join("orders.db"))?);
    let host = host(&root, &database)?;
    serve(App { database, host }, port.parse()?)
}

/// All that a plugin can do with the app's data is in these two services.
fn host(root: &str, database: &Arc<Database>) -> Result<Host> {
    let for_reading = Arc::clone(database);
    let for_writing = Arc::clone(database);
    let builder = Host::builder()
        .root(root)
        .watch(true)
        .service_blocking("orders.get", move |caller, id: u32| for_reading.get(user_of(&caller)?, id))
        .service_blocking("orders.refund", move |caller, id: u32| {
            for_writing.advance(user_of(&caller)?, id, "paid", "refunded")
        });
    Ok(builder.build()?)
}

/// The host says who the user is. A plugin cannot.
fn user_of(caller: &Caller) -> Result<&str> {
    caller.user().context("orders can be reached only for a user")
}

#[tokio::main]
async fn serve(app: App, port: u16) -> Result<()> {
    let routes = Router::new()
        .route("/orders/{id}/pay", post(pay))
        .route("/tools", get(list_tools))
        .route("/tools/{name}", post(call_tool));
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    println!("http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, routes.with_state(app)).await?)
}

impl App {
    /// The user, and the host as they have it.
    fn sign_in(&self, headers: &HeaderMap) -> Result<(&'static str, View), (StatusCode, String)> {
        let given = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        let Some((_, user, tools)) = USERS.into_iter().find(|(token, ..)| given == Some(token)) else {
            return Err((StatusCode::UNAUTHORIZED, "Send a user's bearer token.".to_owned()));
        };
        Ok((user, self.host.view().user(user).include(tools.iter().copied())))
    }
}

async fn pay(State(app): State<App>, headers: HeaderMap, Path(id): Path<u32>) -> Reply<Order> {
    let (user, _) = app.sign_in(&headers)?;
    let paid = tokio::task::block_in_place(|| app.database.advance(user, id, "open", "paid"));
    let order = paid.map_err(|error| (StatusCode::CONFLICT, error.to_string()))?;
    app.host.emit("order.paid", &order);
    Ok(Json(order))
}

async fn list_tools(State(app): State<App>, headers: HeaderMap) -> Reply<Vec<Value>> {
    let (_, view) = app.sign_in(&headers)?;
    Ok(Json(view.definitions(Dialect::Mcp)))
}

async fn call_tool(
    State(app): State<App>,
    headers: HeaderMap,
    Path(name): Path<String>,
    arguments: String,
) -> Reply<Value> {
    let (_, view) = app.sign_in(&headers)?;
    Ok(Json(view.call(&name, arguments).await.to_mcp()))
}
