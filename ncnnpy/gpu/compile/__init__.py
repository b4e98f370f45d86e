"""From a graph to a schedule: layouts, dispatches in levels, and addresses. Nothing here touches a device."""
