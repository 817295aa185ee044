//! Parses an HTTP request's credential, and checks its `Host` and `Origin`.

use std::{
    net::IpAddr,
    sync::{Arc, Mutex},
};

use axum::http::{HeaderMap, HeaderName, Uri, header, uri::Authority};

use crate::{
    access::{Credential, token},
    model::{Code, Error, Result, text::inert_line},
    platform::locked,
};

fn header_values(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    headers.get_all(name).into_iter().map(|value| value.to_str().unwrap_or_default())
}

/// If a bearer and cookies both come, only the bearer counts.
pub fn parse_credential(headers: &HeaderMap) -> Option<Credential> {
    for value in header_values(headers, header::AUTHORIZATION) {
        let (scheme, token) = value.split_once(' ').unwrap_or((value, ""));
        if scheme.eq_ignore_ascii_case("bearer") {
            return Some(Credential::Bearer(token.trim().to_owned()));
        }
    }
    // The header is split as bytes, so that another program's non-ASCII cookie does not invalidate the rest.
    let cookies: Vec<_> = headers
        .get_all(header::COOKIE)
        .into_iter()
        .flat_map(|line| line.as_bytes().split(|byte| *byte == b';'))
        .filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
        .filter(|(_, value)| !value.contains(token::PREFIX))
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect();
    (!cookies.is_empty()).then_some(Credential::Cookies(cookies))
}

pub struct AllowedHosts {
    /// The allowed names besides loopback, in lower case, with or without a port.
    names: Mutex<Vec<String>>,
    /// The advice, in a refusal, on how to allow another name.
    hint: &'static str,
}

impl AllowedHosts {
    pub fn new(names: Vec<String>, hint: &'static str) -> Arc<Self> {
        Arc::new(Self { names: Mutex::new(names), hint })
    }

    pub fn add(&self, name: String) {
        locked(&self.names).push(name);
    }

    /// Stops other sites from reaching us through the user's browser, by DNS rebinding or with t3code's cookie.
    pub fn check(&self, headers: &HeaderMap) -> Result<()> {
        let host = header_values(headers, header::HOST).next().unwrap_or_default();
        if !host.parse().is_ok_and(|authority| self.allows(&authority)) {
            return Err(self.refusal("Host", host));
        }
        for origin in header_values(headers, header::ORIGIN) {
            let uri = origin.parse::<Uri>().ok().filter(|uri| uri.scheme().is_some());
            if !uri.as_ref().and_then(Uri::authority).is_some_and(|name| self.allows(name)) {
                return Err(self.refusal("Origin", origin));
            }
        }
        Ok(())
    }

    fn allows(&self, authority: &Authority) -> bool {
        let whole = authority.as_str().to_lowercase();
        let host = authority.host().to_lowercase();
        let is_loopback =
            host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
        let names = locked(&self.names);
        !whole.contains('@') && (is_loopback || names.contains(&host) || names.contains(&whole))
    }

    fn refusal(&self, header: &str, name: &str) -> Error {
        let name = inert_line(name, 100);
        tracing::debug!(header, name, "refusing a name that is not allowed");
        Code::Forbidden.because("host_not_allowed", format!("the {header} `{name}` is not allowed; {}", self.hint))
    }
}
