//! The read channel: the methods that read, on the local socket and over HTTP.

mod routes;
mod socket;

use std::sync::Arc;

use axum::Router;
use tokio::net::TcpListener;

use super::{auth::AllowedHosts, http, page};
use crate::{access::Doorkeeper, api::Api};

pub async fn serve_http(listener: TcpListener, api: Arc<Api>, authenticator: Doorkeeper, allowed_hosts: Vec<String>) {
    let hosts = AllowedHosts::new(allowed_hosts, "add its name to `allowed_hosts` under [http] in config.toml");
    http::serve(listener, with_reads(page::for_readers(), api, authenticator), hosts).await;
}

/// Adds the routes that read to a page's router.
pub fn with_reads(page: Router, api: Arc<Api>, authenticator: Doorkeeper) -> Router {
    page.method_not_allowed_fallback(routes::read_only)
        .nest_service("/v1", routes::reads(api, authenticator))
        .fallback(routes::unknown_route)
}
