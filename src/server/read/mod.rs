//! The read channel: the methods that read, on the local socket and over HTTP.

mod routes;
mod socket;

use std::sync::Arc;

use axum::Router;
use tokio::net::TcpListener;

use super::{auth::AllowedHosts, http, page};
use crate::{access::Authenticator, api::Api};

pub async fn serve_http(
    listener: TcpListener,
    api: Arc<Api>,
    authenticator: Authenticator,
    allowed_hosts: Vec<String>,
) {
    let hosts = AllowedHosts::new(allowed_hosts, "add its name to `allowed_hosts` under [http] in config.toml");
    http::serve(listener, with_read_routes(page::for_readers(), api, authenticator), hosts).await;
}

/// Adds the routes that read to a page's router.
pub fn with_read_routes(page: Router, api: Arc<Api>, authenticator: Authenticator) -> Router {
    page.method_not_allowed_fallback(routes::read_only)
        .nest_service("/v1", routes::router(api, authenticator))
        .fallback(routes::unknown_route)
}
