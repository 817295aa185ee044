#![allow(dead_code)]
mod api;
mod config;
mod herdr;
mod index;
mod model;
mod peers;
mod platform;
mod providers;
mod channel;
mod t3code;
mod sidecar;
mod control;
