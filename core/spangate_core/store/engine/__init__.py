"""Connections and transactions on either database, and the tables that every part writes to."""
