"""The last stage of both networks, which joins the pieces of an object and drops false ones."""
