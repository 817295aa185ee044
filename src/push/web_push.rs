//! Sending one notification to a push service over HTTP. Redirects are not followed.

use std::{error::Error as _, io, net::SocketAddr, time::Duration};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{Request, StatusCode, header};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::{
    client::legacy::{
        Client,
        connect::{HttpConnector, dns::Name},
    },
    rt::TokioExecutor,
};

use super::{
    endpoint::{PushEndpoint, may_dial_for_a_name},
    notification::{Notification, NotificationKind},
    payload,
    vapid_key::VapidKey,
};
use crate::model::{PushRefusal, Time, text::inert_line};

const SEND_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a service holds a push for a phone that is off.
const TIME_TO_LIVE: Duration = Duration::from_secs(6 * 3600);
/// One wrong header must not stop all notifications for days.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
const MAX_REPLY_BYTES: usize = 16 << 10;

/// What a failure means for the subscription and for a retry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PushFailureKind {
    /// The service no longer knows the subscription.
    SubscriptionGone,
    /// The service will not accept this push.
    Rejected,
    /// The push was not delivered, and a retry may succeed.
    TryLater,
    /// The push may have been delivered, so it is not sent again.
    MaybeSent,
}

pub struct PushFailure {
    pub kind: PushFailureKind,
    pub refusal: PushRefusal,
    /// How long the service has asked to be left alone.
    pub retry_after: Option<Duration>,
}

impl PushFailure {
    pub fn new(kind: PushFailureKind, status: Option<StatusCode>, message: &str) -> Self {
        let status = status.map(|status| status.as_u16());
        Self {
            kind,
            refusal: PushRefusal { at: Time::now(), status, message: inert_line(message, 300) },
            retry_after: None,
        }
    }
}

pub async fn send(
    endpoint: PushEndpoint,
    notification: &Notification,
    vapid: &VapidKey,
    contact: &str,
) -> Result<(), PushFailure> {
    let request = build_request(endpoint, notification, vapid, contact);
    let request = request.map_err(|error| PushFailure::new(PushFailureKind::Rejected, None, &error.to_string()))?;
    let timed_out = |_| Err(PushFailure::new(PushFailureKind::MaybeSent, None, "the push service did not answer"));
    tokio::time::timeout(SEND_TIMEOUT, send_request(request)).await.unwrap_or_else(timed_out)
}

fn build_request(
    endpoint: PushEndpoint,
    notification: &Notification,
    vapid: &VapidKey,
    contact: &str,
) -> Result<Request<Full<Bytes>>, Box<dyn std::error::Error + Send + Sync>> {
    let payload = payload::encode(notification, endpoint.page_url.as_deref());
    let mut request = endpoint.builder.with_valid_duration(TIME_TO_LIVE).build(payload)?;
    // A dozing Android phone holds back anything less than `high`.
    let urgency = if notification.kind == NotificationKind::Turn { "normal" } else { "high" };
    let headers = request.headers_mut();
    headers.insert(header::AUTHORIZATION, vapid.authorization(&endpoint.origin, contact, Time::now()).parse()?);
    headers.insert("urgency", urgency.parse()?);
    headers.insert("topic", notification.tag.parse()?);
    Ok(request.map(Full::from))
}

async fn send_request(request: Request<Full<Bytes>>) -> Result<(), PushFailure> {
    let mut tcp = HttpConnector::new_with_resolver(tower::service_fn(public_addresses));
    tcp.enforce_http(false);
    tcp.set_connect_timeout(Some(SEND_TIMEOUT / 2));
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but spares every install a large C build")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = HttpsConnectorBuilder::new().with_provider_and_webpki_roots(provider);
    let tls = tls.map_err(|error| PushFailure::new(PushFailureKind::MaybeSent, None, &error.to_string()))?;
    let connector = tls.https_or_http().enable_http1().wrap_connector(tcp);
    // Pushes are rare, so no connection is kept.
    let client = Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build(connector);
    let response = client.request(request).await.map_err(|error| {
        let kind = if error.is_connect() { PushFailureKind::TryLater } else { PushFailureKind::MaybeSent };
        let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
        PushFailure::new(kind, None, &format!("the push service cannot be reached: {}", root.unwrap_or(&error)))
    })?;
    let status = response.status();
    let kind = match status.as_u16() {
        200..300 => return Ok(()),
        404 | 410 => PushFailureKind::SubscriptionGone,
        429 | 500.. => PushFailureKind::TryLater,
        _ => PushFailureKind::Rejected,
    };
    let retry_after = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok());
    let retry_after = retry_after.and_then(|value| parse_retry_after(value, Time::now()));
    let reply = Limited::new(response.into_body(), MAX_REPLY_BYTES).collect().await.unwrap_or_default().to_bytes();
    let message = format!("the push service answered {status} {}", String::from_utf8_lossy(&reply));
    Err(PushFailure { retry_after, ..PushFailure::new(kind, Some(status), &message) })
}

/// The header holds a number of seconds or a date.
fn parse_retry_after(value: &str, now: Time) -> Option<Duration> {
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        Some(Time::from_millis(date.as_millisecond())?.since(now))
    };
    let wait = value.parse().ok().map(Duration::from_secs).or_else(until_date)?;
    Some(wait.min(MAX_RETRY_AFTER))
}

/// The connection uses exactly these addresses, so the name cannot resolve to a private one after the check.
async fn public_addresses(name: Name) -> io::Result<std::vec::IntoIter<SocketAddr>> {
    let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
    let public: Vec<_> = found.filter(|address| may_dial_for_a_name(address.ip())).collect();
    if public.is_empty() {
        return Err(io::Error::other("its name has no public address"));
    }
    Ok(public.into_iter())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_at_most_an_hour() {
        let now = Time::parse("2026-01-01T10:00:00Z").unwrap();
        let cases =
            [("30", Some(30)), ("Thu, 01 Jan 2026 10:02:00 GMT", Some(120)), ("99999", Some(3600)), ("-1", None)];
        for (value, seconds) in cases {
            assert_eq!(parse_retry_after(value, now), seconds.map(Duration::from_secs), "{value}");
        }
    }

    #[tokio::test]
    async fn a_name_that_resolves_to_this_machine_is_not_dialled() {
        let error = public_addresses("localhost".parse().unwrap()).await.unwrap_err();
        assert_eq!(error.to_string(), "its name has no public address");
    }
}
