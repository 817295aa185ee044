#![allow(dead_code)]
mod config;
mod herdr;
mod index;
mod model;
mod platform;
mod providers;
