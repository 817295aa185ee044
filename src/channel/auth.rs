//! Who may use HTTP.

use std::{net::IpAddr, sync::Arc};

use tokio::sync::watch;

use axum::http::{HeaderMap, HeaderName, Uri, header, uri::Authority};

use super::token::{self, TokenFile};
use crate::{
    api::Scope,
    model::{Code, Result, text::inert_line},
    t3code::{Credential, Verifier},
};

pub struct Auth {
    pub token: TokenFile,
    /// Present once linked.
    pub t3code: watch::Receiver<Option<Arc<Verifier>>>,
    /// In lower case, with or without a port.
    pub allowed_hosts: Vec<String>,
}

fn values(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    headers.get_all(name).into_iter().map(|value| value.to_str().unwrap_or_default())
}

/// If a bearer and cookies both come, only the bearer counts.
pub fn credential_in(headers: &HeaderMap) -> Option<Credential> {
    let bearer = values(headers, header::AUTHORIZATION).find_map(|value| {
        let (scheme, token) = value.split_once(' ').unwrap_or((value, ""));
        scheme.eq_ignore_ascii_case("bearer").then(|| Credential::Bearer(token.trim().to_owned()))
    });
    let cookies = || {
        // Split as bytes, so that another program's non-ASCII cookie costs only itself.
        let pairs =
            headers.get_all(header::COOKIE).into_iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        let pairs = pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
        let pairs: Vec<_> = pairs
            .filter(|(_, value)| !value.contains(token::PREFIX))
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect();
        (!pairs.is_empty()).then_some(Credential::Cookies(pairs))
    };
    bearer.or_else(cookies)
}

impl Auth {
    pub async fn scope_of(&self, credential: &Credential) -> Option<Scope> {
        match credential {
            Credential::Bearer(bearer) if self.token.accepts(bearer) => Some(Scope::Owner),
            Credential::Bearer(bearer) if bearer.is_empty() || bearer.contains(token::PREFIX) => None,
            _ => {
                let t3code = self.t3code.borrow().clone()?;
                t3code.confirms(credential).await.then_some(Scope::Shared)
            }
        }
    }

    /// Stops other sites from reaching us through the user's browser, by DNS rebinding or with t3code's cookie.
    pub fn check_names(&self, headers: &HeaderMap) -> Result<()> {
        let refuse = |header: &str, name: &str| {
            let message = format!(
                "the {header} `{}` is not allowed; add its name to `allowed_hosts` under [http] in config.toml",
                inert_line(name, 100)
            );
            Err(Code::Forbidden.because("host_not_allowed", message))
        };
        let host = values(headers, header::HOST).next().unwrap_or_default();
        if !host.parse().is_ok_and(|authority| self.allows(&authority)) {
            return refuse("Host", host);
        }
        let is_allowed = |origin: &&str| {
            origin
                .parse::<Uri>()
                .is_ok_and(|uri| uri.scheme().is_some() && uri.authority().is_some_and(|name| self.allows(name)))
        };
        values(headers, header::ORIGIN)
            .find(|origin| !is_allowed(origin))
            .map_or(Ok(()), |origin| refuse("Origin", origin))
    }

    fn allows(&self, authority: &Authority) -> bool {
        let (whole, host) = (authority.as_str().to_lowercase(), authority.host().to_lowercase());
        let is_loopback =
            host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
        !whole.contains('@')
            && (is_loopback || self.allowed_hosts.iter().any(|allowed| *allowed == host || *allowed == whole))
    }
}
