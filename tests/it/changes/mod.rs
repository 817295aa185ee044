//! Reading the changes in a conversation's working tree, with the real `git`.

mod bases;
mod channels;
mod listing;
mod no_programs;
mod repository;
mod served_paths;
