//! Validating a subscription. A device chooses its endpoint, and must not reach this machine's network through it.

use std::net::{IpAddr, Ipv4Addr};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use hyper::Uri;
use web_push_native::{Auth, WebPushBuilder};

use crate::model::{Code, PushSubscription, Result};

/// A subscription that has been checked.
pub struct PushEndpoint {
    /// The audience of the VAPID token.
    pub origin: String,
    pub builder: WebPushBuilder,
    pub page_url: Option<String>,
}

impl PushEndpoint {
    pub fn validate(subscription: &PushSubscription, allows_loopback: bool) -> Result<Self> {
        let message = "`endpoint` must be a public https address, as the browser's push service gives it";
        let uri = subscription.endpoint.parse().ok().filter(|uri| is_allowed(uri, allows_loopback));
        let uri: Uri = uri.ok_or_else(|| Code::InvalidRequest.because("endpoint_not_public", message))?;
        let message = "`keys` must hold the browser's `p256dh` and `auth`, in base64url";
        let (key, auth) =
            decode_keys(subscription).ok_or_else(|| Code::InvalidRequest.because("invalid_params", message))?;
        let authority = uri.authority().map_or("", |authority| authority.as_str());
        let origin = format!("{}://{}", uri.scheme_str().unwrap_or_default(), authority.trim_end_matches(":443"));
        Ok(Self { origin, builder: WebPushBuilder::new(uri, key, auth), page_url: subscription.page_url.clone() })
    }
}

fn decode_keys(subscription: &PushSubscription) -> Option<(p256::PublicKey, Auth)> {
    let decode = |text: &str| BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok();
    let key = p256::PublicKey::from_sec1_bytes(&decode(&subscription.keys.p256dh)?).ok()?;
    let auth: [u8; 16] = decode(&subscription.keys.auth)?.try_into().ok()?;
    Some((key, auth.into()))
}

/// A host name is checked again at each push, by the addresses that it resolves to.
fn is_allowed(uri: &Uri, allows_loopback: bool) -> bool {
    let Some(authority) = uri.authority().filter(|authority| !authority.as_str().contains('@')) else { return false };
    let host = authority.host().trim_end_matches('.').to_lowercase();
    let is_https = uri.scheme_str() == Some("https");
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(ip) if ip.is_loopback() => allows_loopback && (is_https || uri.scheme_str() == Some("http")),
        Ok(ip) => is_https && is_public(ip),
        Err(_) => is_https && host.rsplit_once('.').is_some_and(|(_, top)| is_public_top_level(top)),
    }
}

fn is_public_top_level(name: &str) -> bool {
    // `127.1` and `0x7f.0x1` are addresses in disguise.
    name.starts_with(|c: char| c.is_ascii_alphabetic()) && !["localhost", "local", "internal", "lan"].contains(&name)
}

/// Proxies such as Clash and Surge answer every name from the range for benchmarks. TLS still checks the host.
pub fn may_dial_for_a_name(ip: IpAddr) -> bool {
    is_public(ip) || matches!(ip.to_canonical(), IpAddr::V4(ip) if matches!(ip.octets(), [198, 18 | 19, ..]))
}

/// The standard library's `is_global` is not stable.
fn is_public(ip: IpAddr) -> bool {
    match ip.to_canonical() {
        IpAddr::V4(ip) => is_public_v4(ip),
        IpAddr::V6(ip) => match ip.segments() {
            // NAT64, which a network without IPv4 uses for every address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] => is_public_v4((u32::from(high) << 16 | u32::from(low)).into()),
            // 6to4 and Teredo hide an IPv4 address.
            [0x2002, ..] | [0x2001, 0, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

fn is_public_v4(ip: Ipv4Addr) -> bool {
    // These are "this network", carrier NAT (so Tailscale), protocol assignments, benchmarks, multicast and reserved.
    let is_special =
        matches!(ip.octets(), [0, ..] | [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] | [224..=255, ..]);
    !(is_special || ip.is_private() || ip.is_loopback() || ip.is_link_local() || ip.is_documentation())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(url: &str, allows_loopback: bool) -> bool {
        is_allowed(&url.parse().unwrap(), allows_loopback)
    }

    #[test]
    fn only_public_https_is_allowed() {
        for url in ["https://web.push.apple.com/x", "https://push.example.com:8443/x", "https://[2606:4700::1]/x"] {
            assert!(allows(url, false), "{url}");
        }
        let hosts = "localhost box box.local x.localhost. 127.1 0x7f.0x1 2130706433 10.0.0.1 192.168.1.1 169.254.0.1 \
                     100.100.1.1 0.0.0.0 [fd00::1] [fe80::1] [::ffff:10.0.0.1] [64:ff9b::a00:1] me@push.example.com";
        for host in hosts.split(' ') {
            assert!(!allows(&format!("https://{host}/x"), true), "{host}");
        }
        assert!(!allows("http://push.example.com/x", true));
    }

    #[test]
    fn a_name_may_resolve_to_a_local_proxys_range_which_an_endpoint_may_not_give() {
        for (ip, expected) in [("198.18.0.7", true), ("198.19.255.1", true), ("10.0.0.1", false), ("::1", false)] {
            assert_eq!(may_dial_for_a_name(ip.parse().unwrap()), expected, "{ip}");
        }
        assert!(!allows("https://198.18.0.7/x", true));
    }

    #[test]
    fn loopback_needs_the_switch() {
        for url in ["http://127.0.0.1:1/x", "https://[::1]/x"] {
            assert!(allows(url, true) && !allows(url, false), "{url}");
        }
    }
}
