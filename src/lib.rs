#![allow(dead_code)]
mod model;
mod platform;
mod config;
