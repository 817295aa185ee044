#![allow(dead_code)]
mod config;
mod herdr;
mod model;
mod platform;
mod providers;
