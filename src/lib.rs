#![allow(dead_code)]
mod config;
mod model;
mod platform;
mod providers;
