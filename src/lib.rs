#![allow(dead_code)]
mod config;
mod herdr;
mod index;
mod model;
mod peers;
mod platform;
mod providers;
